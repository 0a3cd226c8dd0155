"""From parts of variables to whole fields: choosing, joining and deriving."""
