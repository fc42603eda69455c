# Usage: ruby churn.rb WORK SECONDS
# Keeps the interpreter in states that last only a moment, for so many seconds of CPU time. Each kind
# of work has a fixed order of calls, so that a stack that could never be is plain to see.

def leaf(n) = n.succ.abs

def middle(n)
  [n].each_entry { |x| leaf(x) }
end

def outer(n) = middle(n)

def calls
  2000.times { |n| outer(n) }
end

def produce = Fiber.yield
def consume(fiber) = fiber.resume

def fibers
  $fiber ||= Fiber.new { produce while true }
  2000.times { consume($fiber) }
end

# Its fiber has only methods in C.
def enumerator
  $cycle ||= [1].cycle
  2000.times { $cycle.next }
end

# Keeps YJIT's compiler busy.
def compile
  $round = ($round || 0) + 1
  eval "def branchy(n)\n#{"n = n.odd? ? leaf(n) : n + 1\n" * 40}end", binding, "branchy.rb"
  3.times { |n| branchy(n) }
end

class Mover
  def move
    room = RUBY_VERSION < "3.2" ? :double_heap : :expand_heap
    [1].each_entry { ($moves = ($moves || 0) + 1) < 3 ? GC.verify_compaction_references(room => true, toward: :empty) : GC.compact }
  end
end

def compact = Mover.new.move

def work(name, seconds)
  deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
  __send__(name) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
end

puts "ready"
$stdout.flush
$stdin.read
work(ARGV[0], Float(ARGV[1]))
