"""Branch-free maths that C compilers vectorise: one .pxd file per family of functions."""
