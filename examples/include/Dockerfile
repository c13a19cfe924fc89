# syntax=myorg/multi-df
# image=web -t acme/web web
# image=worker -t acme/worker worker
