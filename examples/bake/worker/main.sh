cat /etc/motd
echo "This is the worker."
