"""The policies and kernels of the algorithms that GNP is compared with."""
