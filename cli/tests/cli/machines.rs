//! Other machines, as folders and processes on this one, and a network between them that can be
//! cut.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::{Space, text, until};

/// Settings that make a server use the files of [`make_certificate`].
pub const TLS: &str =
    "server = { tls_cert = 'cert.pem', tls_key = 'key.pem', tls_ca = 'cert.pem' }";

/// Writes a self-signed `cert.pem` for loopback, and its `key.pem`.
pub fn make_certificate(space: &Space) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    space.write("cert.pem", made.cert.pem());
    space.write("key.pem", made.signing_key.serialize_pem());
}

/// Waits for this workspace's server to listen, and returns its URL.
pub fn url_of(space: &Space) -> String {
    let mut notice = None;
    until("the server says where it listens", || {
        notice = space.server_notice();
        notice.is_some()
    });
    text(&notice.unwrap()["url"]).to_owned()
}

/// An empty folder whose commands go to these addresses, with a new token of that board's.
pub fn elsewhere(board: &Space, name: &str, role: &str, urls: &[String]) -> Space {
    let token = board.ok(&["tokens", "create", name, "--role", role]);
    let mut space = Space::bare(name);
    space.set_var("RELEVO_SERVER", &urls.join(","));
    space.set_var("RELEVO_TOKEN", &token);
    if urls[0].starts_with("https") {
        space.write("ca.pem", board.read("cert.pem"));
        space.set_var("RELEVO_CA", "ca.pem");
    }
    space
}

/// Passes connections on to a server. While it is cut, they are accepted but get no answer.
pub struct Cable {
    /// The address to use in place of the server's.
    pub url: String,
    state: Arc<Mutex<CableState>>,
}

#[derive(Default)]
struct CableState {
    is_cut: bool,
    /// The clients' ends of the connections.
    clients: Vec<TcpStream>,
}

impl Cable {
    /// A cable to the server at this URL.
    pub fn to(url: &str) -> Self {
        let (scheme, server) = url.split_once("://").unwrap();
        let server = server.to_owned();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cable = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let state = Arc::downgrade(&cable.state);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(state) = state.upgrade() else {
                    break;
                };
                state.lock().unwrap().connect(client, &server);
            }
        });
        cable
    }

    /// Breaks every connection, and leaves new ones unanswered.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = true;
        state.hang_up();
    }

    /// Breaks the unanswered connections, and passes new ones on again.
    pub fn mend(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = false;
        state.hang_up();
    }
}

impl CableState {
    fn connect(&mut self, client: TcpStream, server: &str) {
        if !self.is_cut {
            // If the server is down, the client's connection is closed too.
            let Ok(server) = TcpStream::connect(server) else {
                return;
            };
            pass_on(&client, &server);
            pass_on(&server, &client);
        }
        self.clients.push(client);
    }

    fn hang_up(&mut self) {
        for client in self.clients.drain(..) {
            // The client may have hung up first.
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

/// Copies in one direction on a thread of its own, and hangs up when there is no more.
pub fn pass_on(from: &TcpStream, to: &TcpStream) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        // Tests break connections on purpose, so an error only means that this one is over.
        let _ = io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Both);
    });
}
