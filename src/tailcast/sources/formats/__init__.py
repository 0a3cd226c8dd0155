"""One reader for each gridded format. Each gives labelled arrays, or parts of variables."""
