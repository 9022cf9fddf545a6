// A real OpenID provider, whose login form takes any password. Usage: node provider.mjs PORT CONSOLE_URL
import Provider from "oidc-provider";

const [port, consoleURL] = process.argv.slice(2);
const groupsByLogin = { owner: ["platform"], member: ["analysts"] };

new Provider(`http://127.0.0.1:${port}`, {
  clients: [{
    client_id: "stoker", client_secret: "test-secret",
    redirect_uris: [`${consoleURL}/login/callback`], post_logout_redirect_uris: [`${consoleURL}/login`],
  }],
  pkce: { required: () => true },
  claims: { openid: ["sub"], email: ["email"], groups: ["teams"] },
  cookies: { keys: ["test"] },
  findAccount: (_, login) => ({
    accountId: login,
    claims: () => ({ sub: login, email: `${login}@example.test`, teams: groupsByLogin[login] ?? [] }),
  }),
}).listen(port, "127.0.0.1");
