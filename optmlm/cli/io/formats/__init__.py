"""One reader for each format of table. All give the cells that a CSV file would."""
