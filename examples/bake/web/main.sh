cat /etc/motd
echo "This is the web server."
