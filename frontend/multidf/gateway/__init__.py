"""The LLBBridge client."""
