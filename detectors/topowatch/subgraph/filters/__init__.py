"""Graph filters: shifts, their spectra, and polynomials and inverses without a dense matrix."""
