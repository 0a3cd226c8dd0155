"""Where the bytes are: files on disk, and files behind a URL."""
