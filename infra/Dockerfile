# Matchyard's only image. It holds every service, the sidecar, the command line and the example game.
#   docker build -f infra/Dockerfile -t matchyard .
ARG BASE_IMAGE=node:26-slim
# To build with no network, set this to an image that holds what the `install` stage would make.
ARG PACKAGES=install

# This is the only stage that uses the network. It is cached until the dependencies change.
FROM ${BASE_IMAGE} AS install
COPY package.json package-lock.json /development/
COPY package.json package-lock.json /production/
RUN cd /development && npm ci --include=dev --ignore-scripts --no-audit --no-fund
RUN cd /production && npm ci --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${PACKAGES} AS packages
# Type declarations and source maps are of no use at run time.
RUN find /production/node_modules -type f \( -name '*.ts' -o -name '*.map' \) -exec rm {} +

FROM packages AS build
WORKDIR /development
COPY . .
RUN node infra/setup/prepare.mjs --force \
 && mkdir -p /app/infra/example \
 && cp -r package.json dist /app/ \
 && cp infra/example/*.yaml infra/example/*.mjs /app/infra/example/ \
 && chmod -R a+rX /app

FROM ${BASE_IMAGE}
# The link lets `kubectl exec` run `matchyard`. The folders are made here because a new Docker volume takes the owner
# of the folder that it is mounted on.
RUN ln -s /app/dist/services/tools/cli/main.js /usr/local/bin/matchyard \
 && for name in config nats runtime witness; do mkdir -p /var/lib/matchyard/$name; done \
 && chown -R 1000:1000 /var/lib/matchyard
COPY --from=packages /production/node_modules /app/node_modules
COPY --from=build /app /app
ENV NODE_ENV=production
WORKDIR /app
USER 1000:1000
ENTRYPOINT ["node", "/app/dist/services/tools/cli/main.js"]
CMD ["--help"]
