FROM toolchain AS build
ARG RELEASE
COPY services/worker/ service/
RUN { echo '#!/bin/sh'; echo "RELEASE=$RELEASE"; cat libs/greeting/greet.sh service/main.sh; } > run

# worker is the image of the worker service
FROM runtime AS worker
COPY --from=build --chmod=755 /src/run /app/run
