greet worker
