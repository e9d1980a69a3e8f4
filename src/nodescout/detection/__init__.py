"""The loop that joins reader, sampler, model and findings."""
