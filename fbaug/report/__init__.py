"""Run records -> tables and plots beside the paper's. Nothing here needs torch."""
