"""The release of the stock frontend that a build must equal, and the name of our own image."""

CURRENT = "1.29"
# What we write where a file names no image of our frontend.
OUR_IMAGE = "myorg/multi-df"
