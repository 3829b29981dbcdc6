// A TLS 1.2 server that asks for the client's certificate only once it has read a request, as IIS does.
// It is in Node because Go's server cannot renegotiate.
import https from "node:https";

const { CERTIFICATE: cert, KEY: key, CA: ca } = process.env;
const server = https.createServer({ cert, key, ca, maxVersion: "TLSv1.2" }, (request, response) => {
  request.resume().on("end", () =>
    request.socket.renegotiate({ requestCert: true, rejectUnauthorized: false }, () =>
      response.end(request.socket.getPeerCertificate().subject?.CN ?? "nobody")));
});
server.listen(0, "127.0.0.1", () => console.log(`https://127.0.0.1:${server.address().port}/`));
