# syntax=myorg/multi-df
# include=dockerfiles/**/*.Dockerfile
