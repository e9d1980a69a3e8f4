"""From annotated slides to training batches."""
