"""Reading images, finding data sets, and the decoded cache."""
