//! Other machines, as folders and processes on this one, and a network between them that can be cut.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::*;

pub const TLS: &str =
    "server = { tls_cert = 'cert.pem', tls_key = 'key.pem', tls_ca = 'cert.pem' }";

pub fn make_certificate(space: &Space) {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    space.write("cert.pem", made.cert.pem());
    space.write("key.pem", made.signing_key.serialize_pem());
}

pub fn url_of(space: &Space) -> String {
    let mut notice = Value::Null;
    until("the server says where it listens", || {
        notice = serde_json::from_str(&space.read(".relevo/server.json")).unwrap_or_default();
        notice.is_object()
    });
    notice["url"].as_str().unwrap().to_owned()
}

/// An empty folder whose commands go to these addresses, with a new token of that board's.
pub fn elsewhere(board: &Space, name: &str, role: &str, urls: &[String]) -> Space {
    let mut space = Space::bare(name);
    let token = board.ok(&["tokens", "create", name, "--role", role]);
    space.env.extend([
        ("RELEVO_SERVER".into(), urls.join(",")),
        ("RELEVO_TOKEN".into(), token),
    ]);
    if urls[0].starts_with("https") {
        space.write("ca.pem", board.read("cert.pem"));
        space.env.push(("RELEVO_CA".into(), "ca.pem".into()));
    }
    space
}

/// Passes connections on to a server until it is cut; after that they get no answer.
pub struct Cable {
    pub url: String,
    state: Arc<Mutex<(bool, Vec<TcpStream>)>>,
}

impl Cable {
    pub fn to(url: &str) -> Self {
        let (scheme, target) = url.split_once("://").unwrap();
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), target.to_owned());
        let cable = Self {
            url: format!("{scheme}://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
        };
        let shared = Arc::downgrade(&cable.state);
        std::thread::spawn(move || {
            for (near, state) in listener
                .incoming()
                .flatten()
                .map_while(|near| Some((near, shared.upgrade()?)))
            {
                let (is_cut, open) = &mut *state.lock().unwrap();
                if *is_cut {
                    open.push(near);
                } else if let Ok(far) = TcpStream::connect(&target) {
                    for (from, to) in [(&near, &far), (&far, &near)] {
                        let [mut from, mut to] = [from, to].map(|end| end.try_clone().unwrap());
                        to.set_nodelay(true).unwrap();
                        std::thread::spawn(move || {
                            drop((io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)))
                        });
                    }
                    open.push(near);
                }
            }
        });
        cable
    }

    pub fn set_cut(&self, is_cut: bool) {
        let mut state = self.state.lock().unwrap();
        state.0 = is_cut;
        state
            .1
            .drain(..)
            .for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}
