"""Tables in and out: other libraries' frames, files, and the kinds of column that they hold."""
