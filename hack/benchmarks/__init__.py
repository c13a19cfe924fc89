"""What `hack/bench` runs: multi-df and the stock frontend image, in turn, on the same generated stages."""
