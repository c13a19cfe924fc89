"""The features of the command. Each can be called without argparse, and none reads an instruction."""
