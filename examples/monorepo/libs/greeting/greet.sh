greet() { echo "$1 $RELEASE is up"; }
