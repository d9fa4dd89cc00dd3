"""The path under which the reference of 0.2.0 lists `SmoothBlock`."""
