"""What a build fetches: images, git repositories and downloads. We find their versions and pin them."""
