FROM toolchain AS build
ARG RELEASE
COPY services/mailer/ service/
RUN { echo '#!/bin/sh'; echo "RELEASE=$RELEASE"; cat libs/greeting/greet.sh service/main.sh; } > run

# mailer is the image of the mailer service
FROM runtime AS mailer
COPY --from=build --chmod=755 /src/run /app/run
