"""Which targets a change can alter."""
