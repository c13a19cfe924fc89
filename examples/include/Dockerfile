# syntax=myorg/multi-df
# image=web -t acme/web -f web/Dockerfile .
# image=worker -t acme/worker -f worker/Dockerfile .
