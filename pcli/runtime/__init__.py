"""What any command needs around its work: errors, notes, limits, threads and clusters."""
