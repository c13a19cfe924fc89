FROM toolchain AS build
ARG RELEASE
COPY services/api/ service/
RUN { echo '#!/bin/sh'; echo "RELEASE=$RELEASE"; cat libs/greeting/greet.sh service/main.sh; } > run

# api is the image of the api service
FROM runtime AS api
COPY --from=build --chmod=755 /src/run /app/run
