# syntax=myorg/multi-df
