FROM ubuntu AS b
RUN printf "World!" > /b
