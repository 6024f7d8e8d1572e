"""What people ask of tables: values, filled gaps, predictions and comparisons."""
