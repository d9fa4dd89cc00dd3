site_name: optmlm
use_directory_urls: false # the built site also opens from a folder

theme:
  name: mkdocs
  highlightjs: false # it would be loaded from another host; Pygments colours the code instead

nav:
  - Start here: index.md
  - Jobs: [predict.md, decide.md, own-model.md, rows.md, experiments.md, export.md, label.md, locate.md]
  - Further guides: [plans.md, classes.md, tables.md, command-line.md, solvers.md, production.md]
  - Background:
      - should-i-use-this.md
      - methods.md
      - benchmarks.md
      - speed.md
      - papers.md
      - upgrading.md
      - architecture.md
  - Reference:
      - Overview: reference/index.md
      - reference/estimators.md
      - reference/decisions.md
      - reference/problems.md
      - reference/graphs.md
      - reference/positioning.md
      - reference/plots.md
      - reference/datasets.md
      - reference/errors.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            filters: ["!^_"]
            inherited_members: true
            members_order: alphabetical
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
