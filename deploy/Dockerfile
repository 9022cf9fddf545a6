# One image serves as the server and as every node. From the root of the checkout:
#   docker build -f deploy/Dockerfile -t IMAGE .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /stoker ./cmd/stoker

FROM python:3.12-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends openjdk-17-jre-headless ca-certificates curl libgomp1 procps \
    && rm -rf /var/lib/apt/lists/*
# Hadoop needs the user to have a name. The links are where code that was written for Databricks looks.
RUN groupadd --gid 185 spark && useradd --uid 185 --gid 185 --home-dir /tmp spark \
    && ln -s /dbfs/Volumes /Volumes && mkdir /databricks && ln -s /local_disk0/jars /databricks/jars \
    && ln -s /local_disk0/python /databricks/python && ln -s /local_disk0/python /databricks/python3
COPY --from=build /stoker /usr/local/bin/stoker
USER 185:185
EXPOSE 8080
CMD ["stoker", "serve"]
