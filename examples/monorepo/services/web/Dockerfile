FROM toolchain AS build
ARG RELEASE
COPY services/web/ service/
RUN { echo '#!/bin/sh'; echo "RELEASE=$RELEASE"; cat libs/greeting/greet.sh service/main.sh; } > run

# web is the image of the web service
FROM runtime AS web
COPY --from=build --chmod=755 /src/run /app/run
