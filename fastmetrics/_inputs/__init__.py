"""The one gate between users' array-likes and the kernels."""
