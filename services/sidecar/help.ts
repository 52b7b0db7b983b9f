export const SIDECAR_HELP = `Usage: matchyard sidecar --local [options]
       matchyard sidecar --test <calls> [options]
       matchyard sidecar (--file <file> | --gameserver-name <name>) [options]

serve the Agones SDK to a game on this machine, with no stack or for a dev server

Options:
  --local             serve a GameServer that is kept in memory
  -f, --file <file>   take it from a YAML or JSON file, again at every save
  --test <calls>      exit with 0 only if the game made just these calls
  --sdk-name <name>   a name for the log
  --delay <seconds>   wait before listening
  --timeout <seconds> exit after listening this long
  --address <host>    where to listen; empty: everywhere (default: localhost)
  --grpc-port <port>  0 picks a free one (default: 9357)
  --http-port <port>  0 picks a free one (default: 9358)
  --log-level <level> (default: info)

Without --local or --test, it attaches to a dev server in a stack:
  -f, --file <file>           apply this GameServer first
  --gameserver-name <name>    or use one that exists
  -n, --pod-namespace <name>  (default: default)
  --data, --server, --token   the stack, as for other commands

Each has a variable, such as GRPC_PORT. Agones's other flags are accepted.

Examples:
  matchyard sidecar --local -f gameserver.yaml
  matchyard sidecar --test ready,health,shutdown --timeout 30
  matchyard sidecar -f dev-server.yaml`;
