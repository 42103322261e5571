//! A connection for protocols that are made of lines.
//!
//! The clients share the cores with their servers, so what a client costs would count against its
//! server. They are therefore all built on this, and not on each server's own library.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

/// A connection to a server on this machine.
pub struct Wire {
    stream: BufReader<TcpStream>,
    /// What `send` will write, in one piece.
    outgoing: Vec<u8>,
    /// What was read last.
    incoming: Vec<u8>,
}

impl Wire {
    pub fn to(port: u16) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream.set_nodelay(true).unwrap();
        Self {
            stream: BufReader::with_capacity(1 << 16, stream),
            outgoing: Vec::new(),
            incoming: Vec::new(),
        }
    }

    /// Adds to what the next `send` writes.
    pub fn push(&mut self, parts: &[&str]) {
        for part in parts {
            self.outgoing.extend_from_slice(part.as_bytes());
        }
    }

    pub fn send(&mut self) {
        self.stream.get_mut().write_all(&self.outgoing).unwrap();
        self.outgoing.clear();
    }

    /// Reads a line, and returns it without its ending.
    pub fn line(&mut self) -> &str {
        self.incoming.clear();
        let length = self.stream.read_until(b'\n', &mut self.incoming).unwrap();
        assert_ne!(length, 0, "the server hung up");
        str::from_utf8(&self.incoming).unwrap().trim_end()
    }

    /// Reads exactly this many bytes.
    pub fn text(&mut self, length: usize) -> &str {
        self.incoming.resize(length, 0);
        self.stream.read_exact(&mut self.incoming).unwrap();
        str::from_utf8(&self.incoming).unwrap()
    }
}
