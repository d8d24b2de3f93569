"""Reports on uploads, and controls them."""
