FROM alpine AS ab
RUN --mount=from=a,source=/a,target=/a \
    --mount=from=b,source=/b,target=/b \
    echo "$(cat /a) $(cat /b)" > /c

FROM scratch AS final
COPY --from=ab /c /c
