"""Loading of face datasets: reading files, inferring their labels, and preprocessing the images."""
