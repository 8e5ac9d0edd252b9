"""Block-sparse two-site DMRG for rings of two-state sites."""
