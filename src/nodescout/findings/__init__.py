"""From scores to a heatmap, lesions and a slide's grade."""
