"""The kernels that every metric shares."""
