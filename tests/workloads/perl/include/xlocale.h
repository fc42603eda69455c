/* conda-forge's Perl 5.32 was configured with a C library that still had this header. */
