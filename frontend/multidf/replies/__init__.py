"""Results, errors and subrequest answers, in the formats that clients read."""
