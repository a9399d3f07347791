# A small web app for the ports tests, from bash and busybox alone. `nc -e` runs it for each connection.

export LC_ALL=C

# reply STATUS BODY [HEADER...]
reply() {
  printf '%s\r\n' "HTTP/1.1 $1" "Content-Length: ${#2}" "${@:3}" ""
  [[ $method == HEAD ]] || printf %s "$2"
}

bytes() {
  dd bs=1 count="$1" 2>/dev/null | od -An -v -tu1
}

# Answers each short text message with the same in capitals.
websocket() {
  local accept frame masked text letter
  accept=$(printf %s "${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11" | sha1sum | cut -c1-40 | xxd -r -p | base64)
  printf '%s\r\n' "HTTP/1.1 101 Switching Protocols" "Upgrade: websocket" "Connection: Upgrade" \
    "Sec-WebSocket-Accept: $accept" "Sec-WebSocket-Protocol: chat" ""
  while
    # shellcheck disable=SC2207 # Split into numbers.
    frame=($(bytes 6)) && [[ ${frame[0]} == 129 ]]
  do
    # shellcheck disable=SC2207 # Split into numbers.
    masked=($(bytes $((frame[1] - 128)))) text=
    for at in "${!masked[@]}"; do
      printf -v letter '\\x%02x' $((masked[at] ^ frame[2 + at % 4]))
      printf -v text "%s$letter" "$text"
    done
    printf -v letter '\\x%02x' "${#text}"
    printf "\\x81$letter%s" "${text^^}"
  done
}

served=0
while read -r method target _; do
  head="$method $target" length=0
  while read -r line && line=${line%$'\r'} && [[ $line ]]; do
    head+=$'\n'$line
    case ${line,,} in
      content-length:*) length=${line#* } ;;
      sec-websocket-key:*) key=${line#* } ;;
    esac
  done
  echo "$head" >>"$HOME/seen"
  case $target in
    /) reply "200 OK" "<!doctype html><title>App</title><h1>The app on $PORT</h1>" "Content-Type: text/html" ;;
    /served) reply "200 OK" "$served" ;;
    /moved) reply "302 Found" "" "Location: http://localhost:$PORT/echo?moved" ;;
    /worker.js) reply "200 OK" "" "Content-Type: text/javascript" ;;
    /login)
      reply "200 OK" "" "Set-Cookie: session=1; Domain=previews.localhost; Path=/" \
        "Set-Cookie: porthole-preview=false; Path=/"
      ;;
    /sum) reply "200 OK" "$(head -c "$length" | sha1sum)" ;;
    /numbers)
      printf '%s\r\n' "HTTP/1.0 200 OK" ""
      exec seq 300000
      ;;
    /mirror)
      # The request's chunks are the reply's.
      printf '%s\r\n' "HTTP/1.1 200 OK" "Transfer-Encoding: chunked" "Connection: close" ""
      exec cat
      ;;
    /socket)
      websocket
      exit
      ;;
    *) reply "200 OK" "$head" "Content-Type: text/plain" "Access-Control-Allow-Origin: *" ;;
  esac
  ((served++))
done
