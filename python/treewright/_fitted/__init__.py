"""What a fit leaves behind: a frozen record for each family of models."""
