"""What the numbers support, in sentences. The page and the terminal both say these."""
