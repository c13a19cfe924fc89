# syntax=myorg/multi-df
# include=build/*.Dockerfile
# include=services/*/Dockerfile
