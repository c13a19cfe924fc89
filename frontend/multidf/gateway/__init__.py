"""The frontend's process: the LLBBridge client, and all I/O between the phases of the compiler."""
