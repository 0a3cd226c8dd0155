"""Before anything is scored: the inputs, their blocks, and the memory that they need."""
