# Usage: ruby scenes.rb ACTION SCENE...
# Does an action beneath many kinds of stack, and writes caller_locations to the file "expected" each
# time. See tests/e2e/script.bash. No line here calls a method whose first line it also is.

ACTION = ARGV.shift.dup.freeze
Warning[:experimental] = false
SPIN_SECONDS = 0.02

# Ruby gives a built-in method its caller's place, or one in "<internal:...>". That is left out.
def built_in?(location, outer)
  return true if location.lineno == 0 || location.path.start_with?("<internal:")
  return false if location.label.start_with?("block ") || location.label == outer&.label

  [location.path, location.lineno] == [outer&.path, outer&.lineno]
end

def note(locations)
  frames = []
  [nil, *locations.reverse].each_cons(2) do |outer, location|
    # Up to 3.3 a clause has a frame beside its method's. Later versions show one for both.
    label = location.label.sub(/\A((rescue|ensure) in )+/, "")
    frames.pop if label != location.label
    frames << (built_in?(location, outer) ? label : "#{label} #{location.path}:#{location.lineno}")
    frames << "relay" if label.end_with?("call_back")
  end
  File.write("expected", "#{frames.join(";")}\n", mode: "ab")
end

def spin
  deadline = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + SPIN_SECONDS
  while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < deadline
    count = 0
    count += 1 while count < 5000
  end
end

def compress
  Zlib.deflate(NOISE, 9)
end

def perform
  case ACTION
  when "getppid" then Process.ppid
  when "spin" then spin
  when "compress" then compress
  when "sleep" then sleep 0.02
  when "block" then sleep
  end
end

def act
  perform if note(caller_locations(0))
end

module Shop
  module Discount
    def price
      super
    end
  end

  class Item
    def price
      act
    end
  end

  class Cart < Item
    @variables = "that come before and after the name"
    include Discount
    alias cost price

    def self.open
      new.total
    end

    def total
      [1].each_entry do
        { a: 1 }.each_pair do
          price
        end
      end
    end

    def match
      "a".match(/a/) && $~ &&
        act
    end

    def method_missing(*)
      act
    end

    define_method(:defined) do
      act
    end
  end

  def self.open
    Cart.open
  end

  Named = Class.new do
    40.times { |i| instance_variable_set("@variable#{i}", "Wrong") }

    def late
      act
    end
  end
end

def methods_of_all_kinds
  Shop.open
  Shop::Cart.new.match
  Shop::Cart.new.missing
  Shop::Cart.new.defined
  Shop::Named.new.late
  Shop::Cart.new.cost
end

def anonymous
  nameless = Class.new do
    def nameless
      act
    end
  end
  nameless.new.nameless
  inner = nameless.const_set(:Inner, Class.new)
  inner.class_eval "def inner\nact\nend", "inner.rb"
  inner.new.inner
  single = Object.new
  def single.single
    act
  end
  single.single
end

def clauses
  raise "trouble"
rescue RuntimeError
  act
  begin
    [1].each_entry do
      act
    end
  ensure
    act
  end
end

def evaluated
  eval "\n\nact", binding, "evaluated.rb", 10
  File.write("loaded.rb", "\nclass Loaded\n  act\nend\n")
  load "./loaded.rb"
end

# Its line table has several blocks.
def long
  lines = Array.new(900) { |i| i % 97 == 0 ? "act" : "x = x.succ" }
  eval "def lengthy(x)\n#{lines.join("\n")}\nend", binding, "lengthy.rb"
  lengthy(0)
end

def callback
  require "./relay.so"
  call_back do
    call_back do
      act
    end
  end
end

class Größe
  def 計算
    act
  end
end

def names
  Größe.new.計算
end

# Makes a class, runs its methods and drops it. Gives the addresses of their code.
def make_and_run(round)
  name = format("Made%03d", round)
  runs = (1..12).map { |i| "run#{(round + i) % 17}" }
  source = runs.map { |run| "def #{run}#{"\n" * (1 + round % 3)}act\nend\n" }.join
  eval "class #{name}\n#{source}end", TOPLEVEL_BINDING, "made#{round % 5}.rb"
  object = Object.send(:remove_const, name).new
  runs.map do |run|
    object.__send__(run)
    code = RubyVM::InstructionSequence.of(object.method(run))
    ObjectSpace.dump(code)[/"references":\[.*"(0x\h+)"\]/, 1] or abort "no address"
  end
end

# Goes on until new code has taken the very place of old code several times.
def remade
  require "objspace"
  places = []
  (0..).each do |round|
    break if places.size - places.uniq.size >= 10
    break if round == 5 && RUBY_VERSION < "3.2" && RubyVM::YJIT.enabled? # it never frees its code

    abort "no place is used again" if round == 100
    places.concat(make_and_run(round).map(&:hex))
    GC.start
  end
end

def move_everything
  room = RUBY_VERSION < "3.2" ? :double_heap : :expand_heap
  GC.verify_compaction_references(room => true, toward: :empty)
end

def compacted
  Shop.open
  [1].each_entry do
    abort "no code has moved" unless move_everything[:moved][:T_IMEMO]
    Shop.open
  end
end

def threads
  worker = Thread.new do
    Shop.open
  end
  act
  worker.join
end

def fibers
  inner = Fiber.new do
    act
    Fiber.yield
    Shop.open
  end
  outer = Fiber.new do
    inner.resume
    act
  end
  outer.resume
  inner.resume
  act
end

def fork_worker
  child = fork do
    Shop.open
    exit!(0)
  end
  Process.wait(child)
end

# The worker has not touched the constants that name the files' own frames.
def forks
  File.write("server.rb", "fork_worker\n")
  load "./server.rb"
end

# From 3.3 these share native threads.
def ractors
  ractor = Ractor.new do
    Shop.open
    nil
  end
  ractor.respond_to?(:join) ? ractor.join : ractor.take
end

def descend(levels)
  return act if levels == 0

  descend(levels - 1)
end

def deep
  descend(900)
end

def too_deep
  descend(3000)
end

if ACTION == "compress"
  require "zlib"
  NOISE = Random.new(1).bytes(1 << 19).unpack1("H*")
end
puts "ready"
$stdout.flush
$stdin.read
ARGV.each do |scene|
  __send__(scene)
end
